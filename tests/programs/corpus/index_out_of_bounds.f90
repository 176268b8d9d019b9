! Rank 1 indexes its local array with global indices.
! ranks: 2
! verdict: exit
! says: at fails
! says: at caller
program index_out_of_bounds
  use mpi
  implicit none
  integer :: rank, ierr
  real :: cells(4)
  logical :: fixed
  fixed = command_argument_count() > 0
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call fill(merge(0, 4 * rank, fixed)) ! @caller
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
contains
  subroutine fill(offset)
    integer, intent(in) :: offset
    integer :: i
    do i = 1, 4
      cells(offset + i) = i ! @fails
    end do
  end subroutine
end program
