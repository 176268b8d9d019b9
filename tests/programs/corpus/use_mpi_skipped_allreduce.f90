! The sum is inside the test for the rank that prints it, so the other rank goes on to the barrier.
! ranks: 2
! verdict: deadlock
! says: MPI_Allreduce
! says: MPI_Barrier
! says: at allreduce
! says: at barrier
program use_mpi_skipped_allreduce
  use mpi
  implicit none
  integer :: rank, cells, total, ierr
  logical :: fixed
  fixed = command_argument_count() > 0
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  cells = 10 + rank
  if (rank == 0 .or. fixed) then
    call MPI_Allreduce(cells, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr) ! @allreduce
    if (rank == 0) print *, 'cells:', total
  end if
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @barrier
  call MPI_Finalize(ierr)
end program
